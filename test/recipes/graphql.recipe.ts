import { Module } from '@nestjs/common';
import { Args, Field, Int, Mutation, ObjectType, Query, Resolver } from '@nestjs/graphql';
import { InjectRepository, TypeOrmModule } from '@nestjs/typeorm';
import { Column, Entity, PrimaryGeneratedColumn, Repository } from 'typeorm';
import { BreakwaterModule, Cacheable, Locked, Throttle, watch } from '../../src/lib/index.js';

@Entity()
@ObjectType()
export class Book {
  @PrimaryGeneratedColumn() @Field(() => Int) id!: number;
  @Column() @Field() author!: string;
  @Column() @Field() title!: string;
}

export const books = watch(Book, { by: ['author'] });

@Resolver(() => Book)
export class BooksResolver {
  constructor(@InjectRepository(Book) private readonly repository: Repository<Book>) {}

  @Query(() => [Book])
  @Cacheable({ dependsOn: ([author]) => [books.where({ author })] })
  booksBy(@Args('author') author: string): Promise<Book[]> {
    return this.repository.find({ where: { author }, order: { id: 'ASC' } });
  }

  // The table's triggers record this write, so it needs no cache code.
  @Mutation(() => Book)
  @Throttle('write')
  @Locked('author', { key: 'author' })
  addBook(@Args('author') author: string, @Args('title') title: string): Promise<Book> {
    return this.repository.save({ author, title });
  }
}

@Module({
  imports: [TypeOrmModule.forFeature([Book]), BreakwaterModule.forFeature([books])],
  providers: [BooksResolver],
})
export class BooksModule {}
