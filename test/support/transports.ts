import { ApolloDriver } from '@nestjs/apollo';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { GraphQLModule } from '@nestjs/graphql';
import { ClientProxyFactory, Transport } from '@nestjs/microservices';
import { freePort } from '../../src/tools/launcher/ports.js';
import { waitFor } from '../../src/tools/rig/wait.js';
import { RedisConnection } from '../../src/lib/index.js';
import { atEndOfFile } from './cleanup.js';
import { startHostApp } from './host-app.js';
import { keptLog } from './kept-log.js';

export const apollo = (options = {}) =>
  GraphQLModule.forRoot({
    driver: ApolloDriver,
    autoSchemaFile: true,
    includeStacktraceInErrorResponses: false,
    ...options,
  });

/** An app on Express whose `imports` hold a `GraphQLModule`. `ask` gives the response's body. */
export async function startGraphqlApp(metadata) {
  const logger = keptLog();
  const host = await startHostApp(metadata, { adapter: 'express', trustProxy: true, logger });
  const ask = async (query, headers) =>
    (await host.http.send('POST', '/graphql', { query }, headers)).json();
  return { ...host, ask, log: logger.lines };
}

/** A microservice on TCP, with no HTTP server. `connect` gives a new client of it. */
export async function startMicroservice(metadata) {
  @Module(metadata)
  class ServiceModule {}

  const tcp = { transport: Transport.TCP, options: { host: '127.0.0.1', port: await freePort() } };
  const logger = keptLog();
  const app = await NestFactory.createMicroservice(ServiceModule, {
    ...tcp,
    logger,
    abortOnError: false,
  });
  atEndOfFile(() => app.close());
  await app.listen();
  await waitFor(() => app.get(RedisConnection).run((redis) => redis.ping()));

  function connect() {
    const client = ClientProxyFactory.create(tcp);
    atEndOfFile(() => client.close());
    return client;
  }
  return { app, connect, client: connect(), log: logger.lines };
}
