import { Exclude } from 'class-transformer';
import { Column, Entity, PrimaryColumn } from 'typeorm';

@Entity('articles')
export class Article {
  @PrimaryColumn()
  slug!: string;

  @Column()
  title!: string;

  @Column()
  @Exclude()
  editorNote!: string;
}
