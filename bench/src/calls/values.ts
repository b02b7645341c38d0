// The values that the case `calls` caches, and their tables.
import { Column, type DataSource, Entity, ManyToOne, PrimaryColumn } from 'typeorm';

/** Each kind of value exists under this many keys. */
export const KEYS = 200;
const LIST_LENGTH = 20;
const REPORT_ROWS = 5000;

@Entity('shops')
export class Shop {
  @PrimaryColumn() id!: number;
  @Column() name!: string;
  @Column() city!: string;
  @Column() openedAt!: Date;
}

/** About 1 KB as JSON. */
@Entity('items')
export class Item {
  @PrimaryColumn() id!: number;
  @Column() sku!: string;
  @Column() name!: string;
  @Column('text') description!: string;
  @Column('decimal', { precision: 10, scale: 2 }) price!: string;
  @Column() stock!: number;
  @Column() isListed!: boolean;
  @Column() createdAt!: Date;
  @Column() updatedAt!: Date;
  @Column() shopId!: number;
  @ManyToOne(() => Shop) shop?: Shop;
}

export const entities = [Shop, Item];

export const VALUES = {
  entity: {
    title: 'one entity of 1 KB',
    load: ({ manager }: DataSource, key: number) =>
      manager.findOneByOrFail(Item, { id: key % REPORT_ROWS }),
  },
  list: {
    title: `${LIST_LENGTH} entities with a relation`,
    load: ({ manager }: DataSource, key: number) =>
      manager.find(Item, { where: { shopId: key % KEYS }, relations: { shop: true } }),
  },
  rows: {
    title: `${REPORT_ROWS} plain rows`,
    load: (dataSource: DataSource, _key: number) =>
      dataSource.query('SELECT id, sku, name, price, stock, createdAt FROM items'),
  },
} satisfies Record<string, { title: string; load(...args: never[]): Promise<unknown> }>;

export type ValueName = keyof typeof VALUES;

export async function seed({ manager }: DataSource): Promise<void> {
  const day = (id: number): Date => new Date(Date.UTC(2026, 0, 1) + id * 3_600_000);
  const shops = Array.from({ length: REPORT_ROWS / LIST_LENGTH }, (_, id) => ({
    id,
    name: `Shop ${id}`,
    city: `City ${id % 40}`,
    openedAt: day(id),
  }));
  const items = Array.from({ length: REPORT_ROWS }, (_, id) => ({
    id,
    sku: `SKU-${id}`,
    name: `Kettle number ${id}`,
    description: `Kettle ${id} boils a litre in two minutes, and keeps it warm. `.repeat(13),
    price: `${10 + (id % 90)}.99`,
    stock: id % 500,
    isListed: id % 7 > 0,
    createdAt: day(id),
    updatedAt: day(2 * id),
    shopId: id % shops.length,
  }));
  await manager.insert(Shop, shops);
  await manager.insert(Item, items);
}
