// Recognizes valid files in unsupported formats, and files that get saved by mistake in place of data. Each entry says what
// the file is and how to convert it.
// biome-ignore-all lint/suspicious/noControlCharactersInRegex: signatures are made of them.

import { textOf } from './text.js';

export const FETCH_AGAIN = 'Download or save it again.';

const AS_LAYOUT = 'A layout file is read only as `data`, and its name must end in layout.json.';
const saveArrays = (reader: string): string => `Read it with ${reader}, and save the arrays with numpy.savez.`;
const UNPACK = 'Unpack it first.';
const TO_PNG = 'Convert it to PNG or JPEG.';
const TO_CSV = 'Save its sheet as CSV.';

type Kind = [sign: RegExp, what: string, remedy: string];

/** Matched against the file's first bytes. */
const BINARY: Kind[] = [
  [/^(.{512})?\x89HDF\r\n/s, 'an HDF5 file', saveArrays('h5py')],
  [/^MATLAB \d\.\d MAT-file/, 'a MATLAB file', saveArrays('scipy.io.loadmat, or h5py for version 7.3')],
  [/^\x80[\0-\x05]/, 'a Python pickle, which is never loaded', 'Save the arrays with numpy.savez.'],
  [/^(ARROW1|FEA1|\xff{4}..\0\0)/s, 'an Arrow file', 'Save it as Parquet, with pyarrow or Dataset.to_parquet.'],
  [/^CDF[\x01\x02\x05]/, 'a NetCDF file', saveArrays('xarray')],
  [/^(RD[XA][23]\n|X\n\0\0\0)/, 'an R data file', 'Save it with write.csv.'],
  [/^SQLite format 3/, 'an SQLite database', 'Export its table as CSV.'],
  [/^.{4}\0{4}\{"/s, 'a safetensors file', saveArrays('safetensors.numpy')],
  [/^.{4}\0{4}.{4}\n.{1,3}\n.{1,3}\n.[a-z]/s, 'a TFRecord file', saveArrays('tf.data')],
  [/^\xd0\xcf\x11\xe0/, 'an Excel workbook, or another Office file', TO_CSV],
  [/^PK\x03\x04/, 'a zip archive inside another file or a folder', 'Unpack it, or give its own path.'],
  [/^.{257}ustar/s, 'a tar archive', UNPACK],
  [/^BZh[1-9]1AY&SY/, 'compressed with bzip2', 'Unpack it with bunzip2.'],
  [/^\xfd7zXZ/, 'compressed with xz', 'Unpack it with unxz.'],
  [/^\(\xb5\/\xfd/, 'compressed with Zstandard', 'Unpack it with unzstd.'],
  [/^\x04"M\x18/, 'compressed with LZ4', 'Unpack it with unlz4.'],
  [/^\x1f\x9d/, 'compressed with compress', 'Unpack it with gunzip.'],
  [/^7z\xbc\xaf/, 'a 7-Zip archive', UNPACK],
  [/^Rar!\x1a/, 'a RAR archive', UNPACK],
  [/^BM.{4}\0{4}/s, 'a BMP picture', TO_PNG],
  [/^.{4}ftyp(he[iv][cx]|mif1)/s, 'a HEIC picture', TO_PNG],
  [/^(\xff\n|\0\0\0\fJXL )/, 'a JPEG XL picture', TO_PNG],
  [/^(\xffO\xffQ|\0\0\0\fjP {2})/, 'a JPEG 2000 picture', TO_PNG],
  [/^P[1-7]\s+(#|\d|WIDTH)/, 'a Netpbm picture', TO_PNG],
  [/^8BPS/, 'a Photoshop file', TO_PNG],
  [/^\0\0\x01\0/, 'an icon file', TO_PNG],
  [/^.{128}DICM/s, 'a DICOM picture', TO_PNG],
  [/^(([\t\n\r -~]\0){8}|(\0[\t\n\r -~]){8})/, 'UTF-16 text without a byte order mark', 'Save it as UTF-8.'],
  [/^%PDF-/, 'a PDF document', 'Save its pages as PNG or JPEG.'],
];

/** Matched against the start of the decoded text. */
const TEXT: Kind[] = [
  [/^version https:\/\/git-lfs/, 'a Git LFS pointer, not the data', 'Run git lfs pull.'],
  [/^\s*(<[?!][^>]*>\s*)*<svg/, 'an SVG drawing', TO_PNG],
  [/^\s*<\?xml(?!.*<html)/s, 'an XML file', 'Save the images as CSV, one per row.'],
  [/^\s*</, 'an HTML page, not the data', 'Download the file that the page links to.'],
  [/^\s*(\{\s*"|\[\s*([[{]|[\d.-]+,))/, 'a JSON file', `${saveArrays("Python's json")} ${AS_LAYOUT}`],
  [/^\s*@relation\s/im, 'an ARFF file', 'Download it as CSV or Parquet, or delete its lines down to @data.'],
  [/^[\d.+-]+( +\d+:[\d.e+-]+){2}/, 'a LIBSVM file', saveArrays('sklearn.datasets.load_svmlight_file')],
];

/** Zip-based formats, matched against the names of their members. */
const PACKAGES: Kind[] = [
  [/^xl\/workbook\.(xml|bin)$/, 'an Excel workbook', TO_CSV],
  [/^META-INF\/manifest\.xml$/, 'an OpenDocument file', TO_CSV],
  [/^[^/]+\/data\.pkl$/, 'a PyTorch file, which is never loaded', saveArrays('torch.load')],
];

/** If `head` starts a file in a recognized but unsupported format, the message that says so. */
export function foreignProblem(head: Buffer): string | undefined {
  if (head.length === 0) return `It is empty. ${FETCH_AGAIN}`;
  return problemOf(BINARY, head.toString('latin1', 0, 1024)) ?? problemOf(TEXT, textOf(head) ?? '');
}

export function packageProblem(memberName: string): string | undefined {
  return problemOf(PACKAGES, memberName);
}

function problemOf(kinds: Kind[], text: string): string | undefined {
  const kind = kinds.find(([sign]) => sign.test(text));
  return kind && `It is ${kind[1]}. ${kind[2]}`;
}

/** Whether a file's first bytes are those of a PNG, JPEG, GIF, WebP, TIFF or AVIF. */
export function isImage(head: Uint8Array): boolean {
  const start = Buffer.from(head.buffer, head.byteOffset, head.length).toString('latin1', 0, 16);
  return /^(\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II[*+]\0|MM\0[*+]|....ftypavi[fs])/s.test(start);
}
