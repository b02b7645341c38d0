import type { Dice } from '../dice.js';
import type { Shop, User } from './shop.js';

export const RECENT = 20;
export const STRONG_SHARE = 0.1;

export const reader: User = async (shop, dice) => {
  const { recorder, balancer, visits } = shop;
  const asked = { isStrong: dice.chance(STRONG_SHARE) };
  if (dice.chance(0.95)) {
    visits.push(await recorder.read(balancer.next(), wantedId(shop, dice), asked));
  } else {
    const ids = Array.from({ length: dice.between(2, 10) }, () => wantedId(shop, dice));
    visits.push(await recorder.readMany(balancer.next(), [...new Set(ids)], asked));
  }
};

function wantedId(shop: Shop, dice: Dice): string {
  return (dice.chance(0.2) ? unusualId(shop, dice) : undefined) ?? shop.popular.next();
}

function unusualId({ created, deleted, onSale, highestId }: Shop, dice: Dice): string | undefined {
  return dice.pick([
    onSale,
    dice.pick(created.slice(-RECENT)),
    dice.pick(created),
    dice.pick(deleted.slice(-RECENT)),
    // Missing now, and created in a moment.
    String(highestId + dice.between(1, 5)),
    // Missing for good.
    String(dice.between(10 ** 8, 10 ** 9)),
  ]);
}
