/** PNG, JPEG, GIF, WebP, TIFF or AVIF, by a file's first bytes. */
export function isImage(head: Uint8Array): boolean {
  const start = Buffer.from(head.buffer, head.byteOffset, head.length).toString('latin1', 0, 16);
  return /^(\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II[*+]\0|MM\0[*+]|....ftypavi[fs])/s.test(start);
}
