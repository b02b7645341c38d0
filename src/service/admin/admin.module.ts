import { Module } from '@nestjs/common';
import { AuthModule } from '../auth/auth.module.js';
import { CacheAdminController } from './cache-admin.controller.js';
import { CacheAdminService } from './cache-admin.service.js';

@Module({
  imports: [AuthModule],
  controllers: [CacheAdminController],
  providers: [CacheAdminService],
})
export class AdminModule {}
