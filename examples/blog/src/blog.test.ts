import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { after, before, test } from 'node:test';
import type { INestApplication } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { AppModule } from './app.module';
import type { TagCount } from './articles.service';
import type { Article, Comment, Tag, User } from './entities';
import { env } from './env';

const headers = {
  authorization: `Bearer ${env('API_TOKEN')}`,
  'content-type': 'application/json',
};
let app: INestApplication;
let url: string;

before(async () => {
  app = await NestFactory.create(AppModule, { logger: ['error'] });
  await app.listen(0, '127.0.0.1');
  url = await app.getUrl();
});

after(() => app.close());

/** Gives the body, or nothing for a 404. */
async function send<T>(method: string, path: string, body?: object): Promise<T> {
  const response = await fetch(url + path, { method, headers, body: JSON.stringify(body) });
  const text = await response.text();
  assert.ok(response.ok || response.status === 404, text);
  return response.ok && text ? JSON.parse(text) : (undefined as T);
}

const get = <T>(path: string): Promise<T> => send<T>('GET', path);

/** A new user's article, with one tag. All three have this name. */
async function publish(name: string): Promise<Article> {
  const { id: authorId } = await send<User>('POST', '/users', { name, bio: 'New here' });
  const draft = { slug: name, title: 'Tides', body: 'Twice a day.', tags: [name] };
  return send('POST', '/articles', { authorId, ...draft });
}

async function countOf(tag: string): Promise<number | undefined> {
  return (await get<TagCount[]>('/tags')).find(({ name }) => name === tag)?.count;
}

void test('a new article appears on pages that did not exist', async () => {
  const name = randomUUID();
  for (const kind of ['articles', 'tags', 'users']) {
    assert.equal(await get(`/${kind}/${name}`), undefined);
  }
  assert.equal(await countOf(name), undefined);
  const { id } = await publish(name);
  assert.equal((await get<Article>(`/articles/${name}`)).id, id);
  assert.equal((await get<Tag>(`/tags/${name}`)).articles[0].id, id);
  assert.equal((await get<User>(`/users/${name}`)).articles[0].id, id);
  assert.equal(await countOf(name), 1);
});

void test("an author's new profile appears beside their articles", async () => {
  const name = randomUUID();
  const { authorId } = await publish(name);
  const bios = async (): Promise<string[]> => [
    (await get<Article>(`/articles/${name}`)).author.bio,
    (await get<Tag>(`/tags/${name}`)).articles[0].author.bio,
  ];
  assert.deepEqual(await bios(), ['New here', 'New here']);
  await send('PUT', `/users/${authorId}`, { name, bio: 'Sailor' });
  assert.deepEqual(await bios(), ['Sailor', 'Sailor']);
});

void test('deleting a user deletes all that they wrote', async () => {
  const name = randomUUID();
  const { id, authorId } = await publish(name);
  await send('POST', `/articles/${id}/comments`, { authorId, body: 'First' });
  await send('POST', `/articles/${id}/favourites/${authorId}`);
  const counts = async (): Promise<unknown[]> => [
    (await get<Tag>(`/tags/${name}`)).articles.length,
    await countOf(name),
    (await get<Comment[]>(`/articles/${id}/comments`)).length,
    await get<number>(`/articles/${id}/favourites`),
  ];
  assert.deepEqual(await counts(), [1, 1, 1, 1]);
  await send('DELETE', `/users/${authorId}`);
  assert.deepEqual(await counts(), [0, 0, 0, 0]);
});

void test('a write needs the token', async () => {
  assert.equal((await fetch(`${url}/users/1`, { method: 'DELETE' })).status, 403);
});
