export type { RerunOptions, RerunServer, RerunServerOptions } from './options.js';
export { rerun, serveRerun } from './rerun.js';
