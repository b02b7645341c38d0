import { HttpStatus } from '@nestjs/common';
import { ProblemException } from '../../http/problem.js';
import { sentenceOf } from '../../http/validation.js';
import { BASKET_KEPT_DAYS } from './basket.entity.js';
import type { RefusedItem } from './sale.js';

/** If a basket is refused for several reasons, the first of these is the problem's type. */
const REASONS = ['product-not-found', 'product-archived', 'insufficient-stock'] as const;

export function insufficientStock(quantity: number, stock: number): ProblemException {
  const detail = `quantity is ${quantity}, and the stock is only ${stock}.`;
  return new ProblemException(HttpStatus.CONFLICT, 'insufficient-stock', detail, { stock });
}

export function productArchived(productId: string): ProblemException {
  const detail = `Product ${productId} is archived, and is not sold.`;
  return new ProblemException(HttpStatus.CONFLICT, 'product-archived', detail, { productId });
}

/** Names every item that cannot be sold, so that the buyer can correct the basket in one step. */
export function basketRefused(refused: RefusedItem[]): ProblemException {
  const type = REASONS.find((one) => refused.some(({ reason }) => reason === one))!;
  const status = type === 'product-not-found' ? HttpStatus.NOT_FOUND : HttpStatus.CONFLICT;
  const detail = `Nothing was sold: ${sentenceOf(refused.map(explain))}`;
  // MySQL reorders the keys of the JSON in a receipt, and a repeat must get the same text.
  const items = refused.map(({ productId, quantity, reason, stock }) => ({
    productId,
    quantity,
    reason,
    stock,
  }));
  return new ProblemException(status, type, detail, { items });
}

export function deductionNotFound(): ProblemException {
  const detail = `There is no deduction with this id. A deduction is kept for ${BASKET_KEPT_DAYS} days.`;
  return new ProblemException(HttpStatus.NOT_FOUND, 'deduction-not-found', detail);
}

function explain({ productId, quantity, reason, stock }: RefusedItem): string {
  if (reason === 'product-not-found') return `there is no product with id ${productId}`;
  if (reason === 'product-archived') return `product ${productId} is archived`;
  return `the quantity of product ${productId} is ${quantity}, and its stock is only ${stock}`;
}
