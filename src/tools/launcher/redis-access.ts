import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { LOOPBACK } from './ports.js';
import { run } from './programs.js';

export interface Certificate {
  /** Signed by itself, so it is the authority too. */
  file: string;
  keyFile: string;
  pem: string;
}

/** How a private Redis is locked. Every server of a topology is locked alike. */
export interface RedisAccess {
  /** The default user's. */
  password?: string;
  /** ACL users of the servers that hold data, each as `name rule rule…`. */
  users?: string[];
  /** With it, the server speaks nothing but TLS. */
  certificate?: Certificate;
}

/** A certificate made by `openssl`, for loopback's address unless another name is given. */
export async function makeCertificate(
  folder: string,
  name = `IP:${LOOPBACK}`,
): Promise<Certificate> {
  const [file, keyFile] = [join(folder, 'cert.pem'), join(folder, 'key.pem')];
  const request = 'req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=breakwater'.split(' ');
  const address = ['-addext', `subjectAltName=${name}`];
  await run('openssl', [...request, ...address, '-out', file, '-keyout', keyFile]);
  return { file, keyFile, pem: await readFile(file, 'utf8') };
}

/** Lines for the configuration file. As arguments, they would clash with it once it is rewritten. */
export function accessConfig({ password, users = [], certificate }: RedisAccess): string[] {
  const lines = users.map((user) => `user ${user}`);
  if (password) lines.push(`requirepass ${JSON.stringify(password)}`);
  if (!certificate) return lines;
  return [
    ...lines,
    `tls-cert-file "${certificate.file}"`,
    `tls-key-file "${certificate.keyFile}"`,
    `tls-ca-cert-file "${certificate.file}"`,
    'tls-auth-clients no',
    'tls-replication yes',
    'tls-cluster yes',
  ];
}
