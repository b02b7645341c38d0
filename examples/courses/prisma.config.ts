import { defineConfig } from 'prisma/config';

export default defineConfig({
  // `prisma migrate dev` and `prisma db push` drop a table that the schema lacks, unless it is listed here.
  experimental: { externalTables: true },
  tables: {
    external: [
      'public.breakwater_outbox',
      'public.breakwater_log',
      'public.breakwater_epoch',
      'public.breakwater_instances',
    ],
  },
});
