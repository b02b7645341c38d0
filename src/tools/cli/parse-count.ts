import { InvalidArgumentError } from 'commander';

const MOST = 100_000_000;

/** Reads `100000`, `100,000`, `100_000` and `1e5` alike. */
export function parseCount(text: string): number {
  const isWhole = /^(\d+(e\d+)?|\d{1,3}([,_]\d{3})+)$/i.test(text.trim());
  const count = isWhole ? Number(text.replace(/[,_]/g, '')) : NaN;
  if (count >= 1 && count <= MOST) return count;
  throw new InvalidArgumentError(
    `It must be a whole number from 1 to ${MOST.toLocaleString('en')}.`,
  );
}
