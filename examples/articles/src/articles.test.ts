import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { after, before, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import type { INestApplication } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { AppModule } from './app.module';
import { dataSource } from './data-source';
import { env } from './env';

const headers = {
  authorization: `Bearer ${env('API_TOKEN')}`,
  'content-type': 'application/json',
};
let app: INestApplication;
let url: string;

before(async () => {
  await dataSource.initialize();
  app = await NestFactory.create(AppModule, { logger: ['error'] });
  await app.listen(0, '127.0.0.1');
  url = `${await app.getUrl()}/articles`;
});

after(async () => {
  await app.close();
  await dataSource.destroy();
});

async function save(slug: string, title: string): Promise<void> {
  const body = JSON.stringify({ title });
  assert.equal((await fetch(`${url}/${slug}`, { method: 'PUT', headers, body })).status, 200);
}

/** Reads until the answer comes from the cache. */
async function hit(slug: string): Promise<Response> {
  for (let attempt = 0; attempt < 200; attempt++) {
    const response = await fetch(`${url}/${slug}`, { headers });
    if (/; hit;.*detail=(?!stale)/.test(response.headers.get('cache-status') ?? ''))
      return response;
    await sleep(50);
  }
  assert.fail(`${slug} never came from the cache`);
}

void test('a hit leaves out what the entity excludes', async () => {
  const slug = randomUUID();
  await save(slug, 'Tides');
  assert.deepEqual(await (await hit(slug)).json(), { slug, title: 'Tides' });
});

void test('the guard stands before a hit', async () => {
  const slug = randomUUID();
  await save(slug, 'Tides');
  await hit(slug);
  assert.equal((await fetch(`${url}/${slug}`)).status, 401);
});

void test('a write reaches every spelling of its slug', async () => {
  const slug = `a-${randomUUID()}`;
  const spellings = [slug, slug.toUpperCase(), `${slug}%20`];
  await save(slug, 'Old');
  for (const spelling of spellings) await hit(spelling);
  await save(slug.toUpperCase(), 'New');
  for (const spelling of spellings) {
    assert.deepEqual(await (await hit(spelling)).json(), { slug, title: 'New' });
  }
  assert.equal((await fetch(`${url}/á${slug.slice(1)}`, { headers })).status, 400);
});

void test('a remembered 404 ends when the article is written', async () => {
  const slug = randomUUID();
  assert.equal((await hit(slug)).status, 404);
  await save(slug, 'Tides');
  assert.equal((await hit(slug)).status, 200);
});
