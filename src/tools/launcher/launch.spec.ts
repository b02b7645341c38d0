import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freshFolder } from '../../../test/support/index.js';
import { launch } from './launch.js';

const KIND = { title: 'Server', programs: ['one-server', 'two-server'], condaPackage: 'server=8' };
const REDIS_8 = 'Redis server v=8.8.0 sha=0';

let home;
beforeEach(async () => {
  home = await freshFolder();
  process.env.XDG_CACHE_HOME = home;
  jest.spyOn(process.stderr, 'write').mockReturnValue(true);
});
afterEach(() => jest.restoreAllMocks());

/** Writes a shell script, and returns its folder. */
function program(path, script) {
  const folder = join(home, path, '..');
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(home, path), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  return folder;
}

const pick = (folders, start = async (found) => found) => launch(KIND, start, folders);

describe('choosing a server', () => {
  it('takes the first folder before the first name', async () => {
    const first = program('a/two-server', `echo ${REDIS_8}`);
    const second = program('b/one-server', `echo ${REDIS_8}`);
    expect((await pick([first, second])).file).toBe(join(first, 'two-server'));
  });

  it.each([
    ['/bin/mysqld  Ver 8.4.2 for Linux on x86_64 (conda-forge)', 'mysql', '8.4'],
    ['/home/mariadb/mysqld  Ver 9.1.0 for macos15 on arm64 (Homebrew)', 'mysql', '9.1'],
    ['mysqld  Ver 10.11.19-MariaDB-0+deb12u1 for debian-linux-gnu', 'mariadb', '10.11'],
    ['postgres (PostgreSQL) 15.18 (Debian 15.18-0+deb12u1)', 'postgres', '15.18'],
    ['Redis server v=7.0.15 sha=00000000:0', 'redis', '7.0'],
    ['Valkey server v=8.1.1 sha=00000000:0', 'valkey', '8.1'],
  ])('recognises %s', async (text, flavour, version) => {
    expect(await pick([program('a/one-server', `echo '${text}'`)])).toMatchObject({
      flavour,
      version,
    });
  });

  it('passes over one that is too old, one that is broken and one that does not start', async () => {
    const folders = [
      program('old/one-server', 'echo Redis server v=6.2.14'),
      program('broken/one-server', 'exit 127'),
      program('confined/one-server', `echo ${REDIS_8}`),
      program('good/one-server', `echo ${REDIS_8}`),
    ];
    const chosen = await pick(folders, async ({ file }) => {
      if (file.includes('confined')) throw new Error('Permission denied');
      return file;
    });
    expect(chosen).toBe(join(home, 'good/one-server'));
  });

  it('tries again when another process took the port', async () => {
    const start = jest.fn().mockRejectedValueOnce(new Error('bind: Address already in use'));
    start.mockResolvedValue('started');
    expect(await pick([program('a/one-server', `echo ${REDIS_8}`)], start)).toBe('started');
  });

  it('says what it tried and how to fix it', async () => {
    const old = program('old/one-server', 'echo mysqld Ver 10.5.2-MariaDB');
    await expect(pick([old])).rejects.toThrow(
      /version 10\.5, and 10\.11 or later[^]*conda are all missing[^]*(apt|brew) install[^]*docker compose up/,
    );
  });
});

describe('with no server installed', () => {
  const installer = (ending) =>
    program(
      'tools/micromamba',
      `echo "$@" >> ${home}/calls; mkdir -p "$4/bin"
       printf '#!/bin/sh\\necho ${REDIS_8}' > "$4/bin/one-server"; chmod +x "$4/bin/one-server"
       ${ending}`,
    );
  const calls = () => readFileSync(join(home, 'calls'), 'utf8').trim().split('\n');

  it('installs from conda-forge once, however many ask', async () => {
    const tools = installer('sleep 0.2');
    const chosen = [...(await Promise.all([pick([tools]), pick([tools])])), await pick([])];
    const file = join(home, 'breakwater/server-8/bin/one-server');
    expect(chosen.map((each) => each.file)).toEqual([file, file, file]);
    expect(calls()).toEqual([
      expect.stringMatching(/--override-channels -c conda-forge server=8$/),
    ]);
  });

  it('does not trust what a failed installation left', async () => {
    await expect(pick([installer('exit 1')])).rejects.toThrow('could not install server=8');
    await pick([installer('exit 0')]);
    expect(calls()).toHaveLength(2);
  });
});
