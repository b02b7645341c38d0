import { outcomeOf } from '../history.js';
import type { NewProduct } from '../recorder.js';
import { CATEGORIES, type Shop, type User } from './shop.js';

/** Created products are deleted, oldest first, to keep about this many. */
const KEPT_PRODUCTS = 30;

/** Changes a product, now and then the one on sale, and looks at the result. */
export const editor: User = async (shop, dice) => {
  const { recorder, balancer, popular, onSale } = shop;
  const id = (dice.chance(0.1) && onSale) || popular.next();
  const instance = balancer.next();
  await recorder.patch(instance, id);
  await readBack(shop, instance, id);
};

/** Two people edit the version that they have both read. */
export const rivalEditors: User = async ({ recorder, balancer, popular }) => {
  const id = popular.next();
  const tagged = await recorder.readTagged(balancer.next(), id);
  if (tagged)
    await Promise.all([1, 2].map(() => recorder.patch(balancer.next(), id, { ifMatch: tagged })));
};

/** Two people create the same SKU. */
export const rivalCreators: User = async (shop, dice, serial) => {
  const product = { sku: `NEW-${serial}`, category: dice.pick(CATEGORIES) };
  const ids = await Promise.all([1, 2].map(() => create(shop, product)));
  shop.created.push(...ids.filter((id) => id !== undefined));
};

export const remover: User = async (shop) => {
  const { recorder, balancer, created, deleted } = shop;
  if (created.length <= KEPT_PRODUCTS) return;
  const id = created.shift()!;
  const instance = balancer.next();
  const write = await recorder.delete(instance, id);
  await readBack(shop, instance, id);
  if (outcomeOf(write) === 'committed' || write.status === 404) deleted.push(id);
  else created.unshift(id);
};

/** Gives the new id, if the product is known to have been created. */
export async function create(shop: Shop, product: NewProduct): Promise<string | undefined> {
  const instance = shop.balancer.next();
  shop.skus.push(product.sku);
  const { id } = await shop.recorder.create(instance, product);
  if (id === undefined) return undefined;
  shop.highestId = Math.max(shop.highestId, Number(id));
  await readBack(shop, instance, id);
  return id;
}

/** The two reads that must show a write at once: one from its own instance, and a strong one. */
async function readBack({ recorder, balancer }: Shop, writer: number, id: string): Promise<void> {
  await Promise.all([
    recorder.read(writer, id),
    recorder.read(balancer.next(), id, { isStrong: true }),
  ]);
}
