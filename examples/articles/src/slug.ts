import { BadRequestException } from '@nestjs/common';

/** MySQL finds the row `cafe` for `CAFE`, `café` and `cafe ` too. Here each has one spelling, or none. */
export function toSlug(raw: string): string {
  const slug = raw.trim().toLowerCase();
  if (/^[a-z0-9-]{1,100}$/.test(slug)) return slug;
  throw new BadRequestException('A slug has 1 to 100 letters from a to z, digits and hyphens.');
}
