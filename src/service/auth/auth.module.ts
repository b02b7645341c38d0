import { Module } from '@nestjs/common';
import { ApiKeys } from './api-keys.js';
import { KeyCheck } from './requires-key.js';

/** Knows the keys, and enforces `@RequiresKey` on every controller of the app. */
@Module({ providers: [ApiKeys, KeyCheck], exports: [ApiKeys] })
export class AuthModule {}
