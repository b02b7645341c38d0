import { Column, Entity, PrimaryColumn } from 'typeorm';
import type { Item } from './sale.js';

/** How long a basket can be cancelled. After that its row is deleted. */
export const BASKET_KEPT_DAYS = 30;

/** What `POST /deductions` sold, kept so that it can be put back. */
@Entity('baskets')
export class BasketEntity {
  /** A random UUID, so that one basket's id tells nothing about another's. */
  @PrimaryColumn({ type: 'char', length: 36 })
  id!: string;

  @Column({ type: 'json' })
  items!: Item[];

  @Column({ name: 'cancelled_at', type: 'datetime', precision: 3, nullable: true })
  cancelledAt!: Date | null;
}
