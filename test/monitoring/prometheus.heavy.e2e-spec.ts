import { spawnSync } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { findPrograms, searchFolders } from '../../src/tools/launcher/programs.js';
import { startStack, waitFor } from '../support/index.js';

const OPS = join(import.meta.dirname, '../../ops');
const [promtool] = findPrograms(['promtool'], searchFolders());
const describeWithPromtool = promtool ? describe : describe.skip;

function runPromtool(args, input?) {
  const { status, stdout, stderr } = spawnSync(promtool, args, {
    cwd: OPS,
    input,
    encoding: 'utf8',
  });
  return { status, output: stdout + stderr };
}

describeWithPromtool('Prometheus', () => {
  let metrics;
  beforeAll(async () => {
    const instance = (
      await startStack({ env: { BINLOG: 'on', AUDIT_PER_SECOND: '1' } })
    ).instance();
    await instance.read(1);
    await instance.patch(1, { stock: 1 });
    await waitFor(async () => {
      metrics = (await instance.http.get('/metrics')).text;
      return metrics.includes('breakwater_filter_keys{');
    });
  });

  it('finds nothing wrong with /metrics', () => {
    expect(runPromtool(['check', 'metrics'], metrics)).toEqual({ status: 0, output: '' });
  });

  it('passes the tests of the alert rules', () => {
    const outcome = runPromtool(['test', 'rules', 'alerts.test.yml']);
    expect(outcome).toEqual({ status: 0, output: expect.stringContaining('SUCCESS') });
  });

  it('finds every series that an alert reads', async () => {
    const names = (await readFile(join(OPS, 'alerts.yml'), 'utf8')).match(/breakwater_\w+/g);
    expect(metrics.match(/^breakwater_\w+/gm)).toEqual(expect.arrayContaining(names));
  });
});
