// The tracking server's address and credentials, from the plugin's option and MLflow's environment variables.

import { readFileSync } from 'node:fs';
import { unescape as decode } from 'node:querystring';
import { MnistTrainError, messageOf } from '../../index.js';
import { isLocal, parseEndpoint, remainderOf, schemeOf, withoutSecrets } from '../address.js';

export interface Server {
  /** It has no credential, query or trailing slash, so it may be shown. */
  address: string;
  /** Added to every request. */
  query: string;
  headers: Record<string, string>;
  /** What no message may contain. */
  secrets: string[];
  /** Set only if a variable changes how TLS connections are made. */
  tls?: { rejectUnauthorized: boolean; ca?: Buffer; cert?: Buffer; key?: Buffer };
  timeoutSeconds: number;
}

const TIMEOUT_SECONDS = 10;
const MAX_TIMEOUT_SECONDS = 3600;

const variable = (name: string): string | undefined => process.env[`MLFLOW_${name}`]?.trim() || undefined;

function refuse(message: string): never {
  throw new MnistTrainError('INVALID_OPTION', message);
}

export function chooseServer(given: string | undefined): Server {
  const text = given ?? variable('TRACKING_URI');
  if (text === undefined)
    refuse('MLflow needs a server. Give `url` its address, as in http://localhost:5000, or set MLFLOW_TRACKING_URI.');
  const url = checkedUrl(text.trim(), given === undefined ? 'MLFLOW_TRACKING_URI' : "The MLflow server's address");
  const { authorization, secrets } = credentialsFor(url);
  const workspace = headerVariable('WORKSPACE');
  const timeout = Number(variable('HTTP_REQUEST_TIMEOUT'));
  return {
    address: url.origin + url.pathname.replace(/\/+$/, ''),
    query: url.search,
    headers: { ...(authorization && { authorization }), ...(workspace && { 'x-mlflow-workspace': workspace }) },
    secrets: [...secrets, url.search.slice(1), ...url.searchParams.values()].filter(Boolean),
    tls: url.protocol === 'https:' ? tlsOptions() : undefined,
    timeoutSeconds: timeout > 0 ? Math.min(timeout, MAX_TIMEOUT_SECONDS) : TIMEOUT_SECONDS,
  };
}

function checkedUrl(text: string, subject: string): URL {
  const url = parseEndpoint(text);
  const isWeb = /^https?:\/\//i.test(text);
  // Such an address would be read with the user's name as its host.
  if (isWeb && text.includes('@') && (!url || (url.pathname + url.search + url.hash).includes('@')))
    refuse(`${subject} cannot be read. Percent-encode its password, or set MLFLOW_TRACKING_PASSWORD instead.`);
  if (url && (isWeb || (!schemeOf(text) && isLocal(url)))) return url;
  refuse(
    `${subject} must start with http:// or https://, as in http://localhost:5000, not ${withoutSecrets(text)}. ` +
      'To use a folder or a database, serve it with "mlflow server".',
  );
}

/** In the order of MLflow's own client: the address's password, then the variables' password, then the token. */
function credentialsFor(url: URL): { authorization?: string; secrets: string[] } {
  const inAddress = Boolean(url.username || url.password);
  const user = inAddress ? decode(url.username) : variable('TRACKING_USERNAME');
  const password = inAddress ? decode(url.password) : process.env.MLFLOW_TRACKING_PASSWORD;
  if (inAddress || (user && password)) {
    const encoded = Buffer.from(`${user}:${password}`).toString('base64');
    return { authorization: `Basic ${encoded}`, secrets: [encoded, password || String(user)] };
  }
  const token = headerVariable('TRACKING_TOKEN');
  return token ? { authorization: `Bearer ${token}`, secrets: [token] } : { secrets: [] };
}

/** fetch would quote an invalid value in its error. */
function headerVariable(name: string): string | undefined {
  const value = variable(name);
  if (value && /[^ -~]/.test(value))
    refuse(`MLFLOW_${name} has a line break or another character that HTTP does not allow. Set it again.`);
  return value;
}

function tlsOptions(): Server['tls'] {
  const isInsecure = /^(true|1)$/i.test(variable('TRACKING_INSECURE_TLS') ?? '');
  const [ca, cert] = ['TRACKING_SERVER_CERT_PATH', 'TRACKING_CLIENT_CERT_PATH'].map(fileNamedBy);
  if (isInsecure && ca)
    refuse('Set either MLFLOW_TRACKING_INSECURE_TLS or MLFLOW_TRACKING_SERVER_CERT_PATH, not both.');
  // The client's file holds both its certificate and its key.
  return isInsecure || ca || cert ? { rejectUnauthorized: !isInsecure, ca, cert, key: cert } : undefined;
}

function fileNamedBy(name: string): Buffer | undefined {
  const path = variable(name);
  try {
    return path === undefined ? undefined : readFileSync(path);
  } catch (cause) {
    refuse(`Cannot read MLFLOW_${name} (${messageOf(cause)}). Set it to the path of a PEM file.`);
  }
}

/** What a run stores of --mlflow. A bare flag stores the variable's address, so that a resume finds the same server. */
export function addressToStore(flag: string | true): string | true {
  const address = flag === true ? variable('TRACKING_URI') : flag.trim();
  // An address that was copied from the browser ends in the page's route, which is no secret.
  return address === undefined ? true : withoutSecrets(address.replace(/#\/[^@]*$/, ''));
}

/** The address to use for one that a run may have stored without its credentials. */
export function usableAddress(stored: string, warn: (message: string) => void): string {
  const remainder = remainderOf(stored);
  if (remainder === undefined) return stored;
  const current = variable('TRACKING_URI');
  const placeOf = (address: string) => (remainderOf(withoutSecrets(address)) ?? address).replace(/\/+$/, '');
  if (current && placeOf(current) === placeOf(remainder)) return current;
  if (!variable('TRACKING_PASSWORD') && !variable('TRACKING_TOKEN')) {
    warn(
      `The password or key in the run's --mlflow was not stored, so ${remainder} is used without it. ` +
        'Give --mlflow again, or set MLFLOW_TRACKING_URI.',
    );
  }
  return remainder;
}
