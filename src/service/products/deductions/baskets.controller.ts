import {
  Body,
  Controller,
  Delete,
  Headers,
  HttpCode,
  HttpStatus,
  Param,
  Post,
  Res,
} from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { ApiClient, RequiresKey } from '../../auth/requires-key.js';
import { valid } from '../../http/validation.js';
import { Throttle } from '../../../lib/index.js';
import { type Preconditions, refusePreconditions } from '../product-changes.js';
import { BasketsService, type SoldBasket } from './baskets.service.js';
import { basketId, basketSchema } from './deduction.schemas.js';
import { DeductionDocs } from './deductions.openapi.js';
import { IdempotencyKey } from './idempotency-key.js';
import type { Item } from './sale.js';

@ApiTags('deductions')
@Controller('deductions')
@RequiresKey()
export class BasketsController {
  constructor(private readonly baskets: BasketsService) {}

  @Post()
  @Throttle('write')
  @DeductionDocs.checkOut()
  async checkOut(
    @Body(valid(basketSchema)) items: Item[],
    @ApiClient() client: string,
    @IdempotencyKey() key: string | undefined,
    @Headers() conditions: Preconditions,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<SoldBasket> {
    refusePreconditions(conditions);
    const basket = await this.baskets.checkOut(items, { client, key });
    reply.header('location', `/deductions/${basket.id}`);
    return basket;
  }

  @Delete(':id')
  @Throttle('write')
  @HttpCode(HttpStatus.NO_CONTENT)
  @DeductionDocs.cancel()
  cancel(@Param('id', basketId) id: string): Promise<void> {
    return this.baskets.cancel(id);
  }
}
