import { installFromConda } from './conda.js';
import { findPrograms, identify, searchFolders, type ServerProgram } from './programs.js';

export interface ServerKind {
  title: string;
  programs: string[];
  condaPackage: string;
  /** Where conda-forge's build goes, if not into the user's cache. */
  cacheHome?: string;
  /** The command that installs it by hand, if it is not one of the service's own servers. */
  installLine?: string;
}

const INSTALL_LINE =
  process.platform === 'darwin'
    ? 'brew install mysql@8.4 redis'
    : 'sudo apt install mariadb-server redis-server';

/** Starts the first installed server that is new enough and does start; else conda-forge's. */
export async function launch<Server>(
  kind: ServerKind,
  start: (program: ServerProgram) => Promise<Server>,
  folders = searchFolders(),
): Promise<Server> {
  const failures: string[] = [];
  const note = (what: string, error: unknown): undefined => {
    failures.push(`- ${what}: ${(error as Error).message.replaceAll('\n', '\n    ')}`);
  };
  const startFrom = async (where: string[]): Promise<Server | undefined> => {
    for (const file of findPrograms(kind.programs, where)) {
      const server = await identify(file)
        .then((program) => retryTakenPort(() => start(program)))
        .catch((error: unknown) => note(file, error));
      if (server) return server;
    }
    return undefined;
  };

  const server =
    (await startFrom(folders)) ??
    (await installFromConda(kind.condaPackage, folders, kind.cacheHome).then(
      (bin) => startFrom([bin]),
      (error: unknown) => note('conda-forge', error),
    ));
  if (server) return server;
  throw new Error(
    [
      `Found no ${kind.title} that starts.`,
      ...failures,
      `Install the servers:  ${kind.installLine ?? INSTALL_LINE}`,
      'Or use Docker:        docker compose up',
    ].join('\n'),
  );
}

/** Another process can take a free port between our look at it and the server's bind. */
function retryTakenPort<Server>(start: () => Promise<Server>): Promise<Server> {
  return start().catch((error: Error) => {
    if (/address already in use/i.test(error.message)) return start();
    throw error;
  });
}
