import { scratchFolder } from '../../src/tools/launcher/scratch-folder.js';

/** Runs after the file's last test and `afterAll`; what was registered last runs first. */
export const { atEndOfFile } = globalThis as unknown as {
  atEndOfFile: (cleanup: () => unknown) => void;
};

/** An empty temporary folder. */
export async function freshFolder(): Promise<string> {
  const folder = await scratchFolder('test');
  atEndOfFile(() => folder.release());
  return folder.path;
}
