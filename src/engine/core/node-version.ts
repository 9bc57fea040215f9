/** The same as `engines` in package.json. Node 22.0 and 22.1 lack zlib's crc32, and yargs supports 22 from 22.12. */
export const SUPPORTED_NODE = 'Node 20.19, or 22.12 or later';

export function isSupportedNode(version = process.versions.node): boolean {
  const [major, minor] = version.split('.').map(Number);
  return major > 22 || (major === 22 && minor >= 12) || (major === 20 && minor >= 19);
}
