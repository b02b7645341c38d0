import { Module } from '@nestjs/common';
import { ApiKeys } from './api-keys.js';

/** Import it wherever a controller uses `ApiKeyGuard` or `AdminKeyGuard`. */
@Module({ providers: [ApiKeys], exports: [ApiKeys] })
export class AuthModule {}
