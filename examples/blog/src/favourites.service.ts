import { Injectable } from '@nestjs/common';
import { DataSource } from 'typeorm';

@Injectable()
export class FavouritesService {
  constructor(private readonly dataSource: DataSource) {}

  async count(articleId: number): Promise<number> {
    const [{ count }] = await this.dataSource.sql<[{ count: string }]>`
      SELECT COUNT(*) AS count FROM favourites WHERE article_id = ${articleId}`;
    return Number(count);
  }

  async add(articleId: number, userId: number): Promise<void> {
    await this.dataSource.sql`
      INSERT INTO favourites (article_id, user_id) VALUES (${articleId}, ${userId})`;
  }

  async remove(articleId: number, userId: number): Promise<void> {
    await this.dataSource.sql`
      DELETE FROM favourites WHERE article_id = ${articleId} AND user_id = ${userId}`;
  }
}
