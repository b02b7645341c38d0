import { readFileSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { load, YAML11_SCHEMA } from 'js-yaml';
import { ManagedProcess } from '../../src/tools/launcher/managed-process.js';
import { freePort } from '../../src/tools/launcher/ports.js';
import { run } from '../../src/tools/launcher/programs.js';
import { atEndOfFile, freshFolder, freshRedis } from '../support/index.js';

const servicesOf = (file) =>
  load(readFileSync(join(import.meta.dirname, '../..', file), 'utf8'), { schema: YAML11_SCHEMA })
    .services;

/** What the image and Docker's network give a container: its programs, its address, and DNS. */
const programsBeside = (server) => ({
  'docker-entrypoint.sh': 'exec "$@"',
  'redis-server': `exec '${server}' "$@" --bind $ADDRESS --bind-source-addr $ADDRESS --protected-mode no`,
  'redis-cli': `exec '${join(dirname(server), 'redis-cli')}' "$@"`,
  getent: 'cat "$DNS/$2" 2>/dev/null',
});

let addresses = 1;

/** A service's own command, as a plain process. Its folder is kept, and its address is not. */
class Container extends ManagedProcess {
  constructor(name, script, port, root) {
    super();
    Object.assign(this, { name, script, port, root });
  }

  async start() {
    this.address = `127.0.77.${++addresses}`;
    await mkdir(join(this.root, this.name), { recursive: true });
    await writeFile(this.dnsRecord, `${this.address} STREAM ${this.name}\n`);
    await super.start();
  }

  async stop() {
    await this.kill();
    await rm(this.dnsRecord, { force: true });
  }

  /** The lines of the reply. */
  async call(...command) {
    const args = ['-h', this.address, '-p', this.port, ...command].map(String);
    return (await run(join(this.root, 'bin/redis-cli'), args)).stdout.trim().split(/\r?\n/);
  }

  get dnsRecord() {
    return join(this.root, 'dns', this.name);
  }

  command() {
    const { root, address } = this;
    const env = { PATH: `${root}/bin:${process.env.PATH}`, DNS: `${root}/dns`, ADDRESS: address };
    return { file: 'sh', args: ['-ec', this.script], cwd: join(root, this.name), env };
  }

  isReady() {
    return /Ready to accept connections|Sentinel ID is/.test(this.logs);
  }
}

/** The Redis services of the Sentinel compose stack, without Docker. None is started yet. */
export async function composeContainers() {
  const root = await freshFolder();
  const { program } = await freshRedis();
  await Promise.all(['bin', 'dns'].map((folder) => mkdir(join(root, folder))));
  for (const [name, line] of Object.entries(programsBeside(program.file))) {
    await writeFile(join(root, 'bin', name), `#!/bin/sh\n${line}\n`, { mode: 0o755 });
  }

  // Free ports stand in for the usual ones, which a developer's own Redis may hold.
  const [redisPort, sentinelPort] = [await freePort(), await freePort()];
  const container = (name, command, port) => {
    const script = command
      .replaceAll('$$', '$')
      .replaceAll(/\b6379\b/g, redisPort)
      .trim();
    const made = new Container(name, `${script} --port ${port}`, port, root);
    atEndOfFile(() => made.stop());
    return made;
  };
  const services = servicesOf('docker-compose.sentinel.yml');
  return {
    redis: container('redis', `exec ${servicesOf('docker-compose.yml').redis.command}`, redisPort),
    replica: container('redis-replica', services['redis-replica'].command[0], redisPort),
    sentinels: ['sentinel-1', 'sentinel-2', 'sentinel-3'].map((name) =>
      container(name, services[name].command[0], sentinelPort),
    ),
  };
}
