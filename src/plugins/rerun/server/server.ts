// One port for the viewer's page and for Rerun's live stream, in both of its protocols.
import { once } from 'node:events';
import * as http from 'node:http';
import * as http2 from 'node:http2';
import { type AddressInfo, createServer, isIPv6, type Server, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { MnistTrainError, messageOf } from '../../../index.js';
import { FORMAT_VERSION } from '../encoder/messages.js';
import { type RerunServer, type RerunServerOptions, SERVER_SETTINGS, USUAL_PORT } from '../options.js';
import { LiveStream } from './live-stream.js';
import { type Handler, isLoopback, routes } from './routes.js';
import { ServerStatus } from './status.js';

/** Without a version, the link opens the newest viewer, which may be unable to read this stream. */
const HOSTED_VIEWER = `https://rerun.io/viewer/version/${FORMAT_VERSION.subarray(0, 3).join('.')}/`;

const HTTP2_PREFACE = 'PRI';
const CLOSE_GRACE_MILLISECONDS = 1000;

export class ViewerServer implements RerunServer {
  readonly pageUrl: string;
  readonly streamUrl: string;
  readonly hostedViewerUrl: string;
  /** Whether other machines can reach it. */
  readonly exposed: boolean;

  static async start({ bind = SERVER_SETTINGS.bind.default, port }: RerunServerOptions): Promise<ViewerServer> {
    const [stream, open] = [new LiveStream(), new Set<Socket | http.ServerResponse>()];
    const track = (item: Socket | http.ServerResponse) => open.add(item.once('close', () => open.delete(item)));
    const status = new ServerStatus();
    const answer = routes(stream, status, bind);
    const dispatch = protocolSwitch((request, response) => {
      track(response);
      answer(request, response);
    });
    const listener = createServer({ noDelay: true }, (socket) => {
      track(socket);
      dispatch(socket);
    });
    await listen(listener, bind, port);
    // A connection that cannot be accepted must not end the run.
    listener.on('error', () => undefined);
    return new ViewerServer(stream, status, listener, open);
  }

  private constructor(
    readonly stream: LiveStream,
    readonly status: ServerStatus,
    private readonly listener: Server,
    private readonly open: Set<Socket | http.ServerResponse>,
  ) {
    const { address, port } = listener.address() as AddressInfo;
    const reachable = ['0.0.0.0', '::'].includes(address) ? '127.0.0.1' : address;
    const host = `${isIPv6(reachable) ? `[${reachable}]` : reachable}:${port}`;
    this.pageUrl = `http://${host}/`;
    this.streamUrl = `rerun+http://${host}/proxy`;
    this.hostedViewerUrl = `${HOSTED_VIEWER}?url=${encodeURIComponent(this.streamUrl)}`;
    this.exposed = !isLoopback(address);
  }

  async close(): Promise<void> {
    this.listener.close();
    this.stream.end();
    const deadline = performance.now() + CLOSE_GRACE_MILLISECONDS;
    const answering = () => [...this.open].some((item) => 'statusCode' in item);
    do await sleep(20);
    while (answering() && performance.now() < deadline);
    for (const item of this.open) item.destroy();
  }
}

/** Passes a connection to an HTTP/2 or an HTTP/1.1 server, depending on its first bytes. Neither server listens. */
function protocolSwitch(handler: Handler): (socket: Socket) => void {
  const forBrowsers = http.createServer(handler);
  // HTTP/2's compatibility API provides everything that the handler uses from HTTP/1.1's.
  const forNative = http2.createServer(handler as unknown as Parameters<typeof http2.createServer>[1]);
  return (socket) => {
    const sniff = (): void => {
      const start: Buffer | null = socket.read(HTTP2_PREFACE.length);
      if (!start) return;
      socket.off('readable', sniff);
      if (start.length < HTTP2_PREFACE.length) return void socket.destroy();
      socket.unshift(start);
      (start.toString() === HTTP2_PREFACE ? forNative : forBrowsers).emit('connection', socket);
    };
    socket.on('readable', sniff).on('error', () => socket.destroy());
  };
}

async function listen(listener: Server, bind: string, port: number | undefined): Promise<void> {
  try {
    await once(listener.listen(port ?? USUAL_PORT, bind), 'listening');
  } catch (cause) {
    const taken = (cause as NodeJS.ErrnoException).code === 'EADDRINUSE';
    if (taken && port === undefined) return listen(listener, bind, 0);
    const message = taken
      ? `Port ${port} is in use. Choose another \`port\`, or leave it out to get a free one.`
      : `Cannot serve the viewer on ${bind} (${messageOf(cause)}). Check \`bind\` and \`port\`.`;
    throw new MnistTrainError('INVALID_OPTION', message, { cause });
  }
}
