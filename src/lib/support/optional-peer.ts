/** The packages that we load but only some hosts need, each with the version to install. */
const VERSIONS = { '@vlasky/zongji': '0.9', mysql2: '3', pg: '8' };

/** The first is from `import`, the second from `require`. */
const NOT_FOUND: unknown[] = ['ERR_MODULE_NOT_FOUND', 'MODULE_NOT_FOUND'];

/** Runs an `import()` that leads to an optional peer. If that is absent, says how to install it. */
export async function importPeer<T>(
  name: keyof typeof VERSIONS,
  load: () => Promise<T>,
): Promise<T> {
  try {
    return await load();
  } catch (cause) {
    const { code, message } = cause as NodeJS.ErrnoException;
    // If the peer is there and something else is missing, installing it would not help.
    if (!NOT_FOUND.includes(code) || !new RegExp(`'${name}['/]`).test(message)) throw cause;
    const command = `npm install ${name}@${VERSIONS[name]}`;
    throw new Error(`The package ${name} is not installed. Run: ${command}`, { cause });
  }
}
