import { Column, Entity, JoinColumn, ManyToOne, PrimaryColumn } from 'typeorm';

@Entity('brands')
export class Brand {
  @PrimaryColumn('int') id!: number;
  @Column('varchar') name!: string;
}

@Entity('items')
export class Item {
  @PrimaryColumn('int') id!: number;
  @Column('varchar') tenant!: string;
  @Column('varchar') category!: string;
  @Column('int') price!: number;
  @Column('int') stock!: number;
  @Column('int') brandId!: number;
  @ManyToOne(() => Brand) @JoinColumn({ name: 'brandId' }) brand!: Brand;
}
