import { spawn } from 'node:child_process';
import type { Socket } from 'node:net';

/**
 * Runs a shell command when this process ends, unless the returned function revokes it first.
 *
 * No exit handler runs after SIGKILL or a crash. But however a process ends, its pipes close, and
 * a shell that waits on one can clean up after it.
 */
export function leaveWill(command: string, ...args: string[]): () => void {
  const shell = spawn('/bin/sh', ['-c', `read -r revoked || { ${command}; }`, 'sh', ...args], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  shell.unref();
  (shell.stdin as Socket).unref().on('error', () => undefined);
  return () => void shell.stdin.end('\n');
}
