import { Column, Entity, PrimaryColumn } from 'typeorm';

/** What a deduction with an `Idempotency-Key` asked for, and what became of it. */
@Entity('deduction_receipts')
export class ReceiptEntity {
  @PrimaryColumn({ type: 'varchar', length: 64 })
  client!: string;

  @PrimaryColumn({ name: 'idempotency_key', type: 'varchar', length: 255 })
  key!: string;

  @Column({ name: 'product_id', type: 'bigint', unsigned: true })
  productId!: string;

  @Column({ type: 'int', unsigned: true })
  quantity!: number;

  /**
   * The route's outcome, with two notes. `basket` is a digest of a basket's items. An older receipt
   * lacks `isKeyExact`, and its key was stored without the spaces around it. No committed receipt has null here.
   */
  @Column({ type: 'json', nullable: true })
  outcome!: { basket?: string; isKeyExact?: true };
}
