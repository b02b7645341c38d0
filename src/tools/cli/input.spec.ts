import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freshFolder } from '../../../test/support/index.js';
import { loadEnvFile } from './env-file.js';
import { parseCount } from './parse-count.js';

describe('a count', () => {
  it.each(['100000', ' 100,000 ', '100_000', '1e5'])('can be written %j', (text) => {
    expect(parseCount(text)).toBe(100_000);
  });

  it.each(['', '0', '-1', '1.5', '1,5', '0x10', 'many', '1e9'])('cannot be %j', (text) => {
    expect(() => parseCount(text)).toThrow('whole number from 1 to 100,000,000');
  });
});

describe('a .env file', () => {
  it('fills in what is not set, as Windows saves it too', async () => {
    const file = join(await freshFolder(), '.env');
    writeFileSync(file, '\uFEFFPORT=4000\r\n# A comment\r\nHOST=file\r\nexport API_KEYS="a,b"\r\n');
    const env = { HOST: 'shell' };
    loadEnvFile(file, env);
    expect(env).toEqual({ PORT: '4000', HOST: 'shell', API_KEYS: 'a,b' });
  });

  it.each(['; note', '// note', '[section]', 'Keys:', "it's a note", '-----'])(
    'loses nothing to a line that is no variable: %s',
    async (line) => {
      const file = join(await freshFolder(), '.env');
      writeFileSync(file, `API_KEYS=a\r\n${line}\r\nADMIN_KEYS=b\n${line}\nPORT='1'`);
      const env = {};
      loadEnvFile(file, env);
      expect(env).toEqual({ API_KEYS: 'a', ADMIN_KEYS: 'b', PORT: '1' });
    },
  );

  it('loses nothing to a line of spaces, an indent or a lone carriage return', async () => {
    const file = join(await freshFolder(), '.env');
    writeFileSync(file, 'A=1\n  \nB=2\n\t# A comment\n\tC=3\rD=\n\nE=5');
    const env = {};
    loadEnvFile(file, env);
    expect(env).toEqual({ A: '1', B: '2', C: '3', D: '', E: '5' });
  });
});
