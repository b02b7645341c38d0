import { HttpStatus } from '@nestjs/common';
import { ProblemException } from '../http/problem.js';
import { sentenceOf } from '../http/validation.js';

export function productNotFound(id: string): ProblemException {
  const detail = `There is no product with id ${id}.`;
  return new ProblemException(HttpStatus.NOT_FOUND, 'product-not-found', detail);
}

export function skusNotFound(missing: string[]): ProblemException {
  const detail = sentenceOf(missing.map((sku) => `there is no product with sku "${sku}"`));
  return new ProblemException(
    HttpStatus.NOT_FOUND,
    'product-not-found',
    `Nothing was changed: ${detail}`,
    { missing },
  );
}

export function skuInUse(): ProblemException {
  const detail = 'sku belongs to another product (letter case does not count).';
  return new ProblemException(HttpStatus.CONFLICT, 'sku-in-use', detail);
}

export function preconditionFailed(header: string, cause?: string): ProblemException {
  const detail =
    cause ?? `${header} does not hold for the product as it is now. Fetch it and try again.`;
  return new ProblemException(HttpStatus.PRECONDITION_FAILED, 'precondition-failed', detail);
}

export function outdatedStock(field: string, current: { version: number }): ProblemException {
  const detail = `${field} differs from the product's, which has changed since and is now at version ${current.version}. Fetch it again, or leave stock out.`;
  return new ProblemException(HttpStatus.CONFLICT, 'outdated-stock', detail);
}
