import {
  Body,
  Controller,
  DefaultValuePipe,
  Get,
  HttpCode,
  HttpStatus,
  Param,
  Post,
  Query,
} from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { RequiresKey } from '../auth/requires-key.js';
import { valid } from '../http/validation.js';
import type { HotKeyStats } from '../../lib/hot-keys/hot-keys.js';
import type { Refresh } from '../../lib/core/read.js';
import { productId } from '../products/product-id.js';
import { Docs } from './cache-admin.openapi.js';
import {
  hotKeysQuerySchema,
  warmUpSchema,
  type HotKeysQuery,
  type WarmUpInput,
} from './cache-admin.schemas.js';
import { CacheAdminService } from './cache-admin.service.js';

@ApiTags('admin')
@Controller('admin')
@RequiresKey('admin')
export class CacheAdminController {
  constructor(private readonly admin: CacheAdminService) {}

  @Get('hot-keys')
  @Docs.hotKeys()
  hotKeys(@Query(valid(hotKeysQuerySchema)) { limit }: HotKeysQuery): HotKeyStats {
    return this.admin.hotKeys(limit);
  }

  @Post('invalidate/:id')
  @HttpCode(HttpStatus.NO_CONTENT)
  @Docs.invalidate()
  invalidate(@Param('id', productId) id: string): Promise<void> {
    return this.admin.invalidate(id);
  }

  /** A path of its own, so that an id left out of the one above never means "all". */
  @Post('invalidate-all')
  @HttpCode(HttpStatus.ACCEPTED)
  @Docs.invalidateAll()
  invalidateAll(): Promise<void> {
    return this.admin.invalidateAll();
  }

  @Post('warm-up')
  @HttpCode(HttpStatus.OK)
  @Docs.warmUp()
  warmUp(
    @Body(new DefaultValuePipe({}), valid(warmUpSchema)) { ids }: WarmUpInput,
  ): Promise<Record<Refresh, number>> {
    return this.admin.warmUp(ids);
  }

  @Post('rebuild-filter')
  @HttpCode(HttpStatus.OK)
  @Docs.rebuildFilter()
  rebuildFilter(): Promise<{ keys: number }> {
    return this.admin.rebuildFilter();
  }
}
