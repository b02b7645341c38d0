import { Command } from 'commander';

export const replayCommand = new Command('replay')
  .description('measure the service against its targets, on private servers')
  .argument('[scenarios...]', 'which to run (default: all)')
  .option('--trace <file>', 'product ids, one per line (default: a seeded Zipf)')
  .action(async (names: string[], { trace }: { trace?: string }) => {
    const { replay } = await import('../replay/replay.js');
    if (!(await replay(names, trace))) process.exitCode = 1;
  });
