import { BadRequestException, NotFoundException, type PipeTransform } from '@nestjs/common';

function text(value: unknown, maxLength: number): string {
  if (typeof value === 'string' && value.length > 0 && value.length <= maxLength) return value;
  throw new BadRequestException(`Expected a text of 1 to ${maxLength} characters.`);
}

export const shortText: PipeTransform<unknown, string> = { transform: (value) => text(value, 200) };

export const longText: PipeTransform<unknown, string> = {
  transform: (value) => text(value, 10_000),
};

export const shortTexts: PipeTransform<unknown, string[]> = {
  transform(value) {
    if (Array.isArray(value) && value.length <= 10) return value.map((one) => text(one, 200));
    throw new BadRequestException('Expected a list of at most 10 texts.');
  },
};

/** Answers 404 if the request named something that does not exist. */
export async function orNotFound<T>(finding: Promise<T | null | undefined>): Promise<T> {
  const found = await finding;
  if (!found) throw new NotFoundException();
  return found;
}
