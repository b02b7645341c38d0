// Starts the `recipe.js` of the current folder, and keeps reading article 1. It prints each new
// answer that came from the cache.
import 'reflect-metadata';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { NestFactory } from '@nestjs/core';
import { CacheService } from 'nestjs-breakwater-core';

const { AppModule, ArticlesService } = await import(pathToFileURL('recipe.js').href);
const app = await NestFactory.createApplicationContext(AppModule);
const hits = () => app.get(CacheService).explain()[0].hits;
console.log('The app has started');

for (let printed; ; await sleep(20)) {
  const before = hits();
  const { title, author } = await app.get(ArticlesService).find(1);
  const line = `A hit: ${title}, by ${author}`;
  if (hits() > before && line !== printed) console.log((printed = line));
}
