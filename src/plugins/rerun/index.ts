export type { RerunOptions, RerunServer, RerunServerOptions } from './options.js';
export { type RerunPlugin, rerun, serveRerun } from './rerun.js';
