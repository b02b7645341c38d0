/** Runs after the file's last test and `afterAll`; what was registered last runs first. */
export const { atEndOfFile } = globalThis as unknown as {
  atEndOfFile: (cleanup: () => unknown) => void;
};
