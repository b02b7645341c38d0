import { Injectable } from '@nestjs/common';
import { DataSource } from 'typeorm';

@Injectable()
export class TagsService {
  constructor(private readonly dataSource: DataSource) {}

  async rename(id: number, name: string): Promise<void> {
    await this.dataSource.sql`UPDATE tags SET name = ${name} WHERE id = ${id}`;
  }

  /** The database takes the tag off its articles. */
  async remove(id: number): Promise<void> {
    await this.dataSource.sql`DELETE FROM tags WHERE id = ${id}`;
  }
}
