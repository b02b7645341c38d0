import { Command } from 'commander';

export const serveCommand = new Command('serve')
  .description('run one instance against DATABASE_URL and REDIS_URL')
  .action(async () => {
    const { readConfig } = await import('../../service/config/index.js');
    const config = readConfig(process.env);
    const { serve } = await import('../../service/serve.js');
    await serve(config);
  });
