import { Body, Controller, Delete, Get, Param, ParseIntPipe, Post, Put } from '@nestjs/common';
import { ArticlesService } from './articles.service';
import type { Article } from './entities';
import { longText, orNotFound, shortText, shortTexts } from './input';

@Controller('articles')
export class ArticlesController {
  constructor(private readonly articles: ArticlesService) {}

  @Get(':slug')
  find(@Param('slug') slug: string): Promise<Article> {
    return orNotFound(this.articles.find(slug));
  }

  @Post()
  publish(
    @Body('authorId', ParseIntPipe) authorId: number,
    @Body('slug', shortText) slug: string,
    @Body('title', shortText) title: string,
    @Body('body', longText) body: string,
    @Body('tags', shortTexts) tagNames: string[],
  ): Promise<Article> {
    return this.articles.publish(authorId, { slug, title, body, tagNames });
  }

  @Put(':id')
  edit(
    @Param('id', ParseIntPipe) id: number,
    @Body('slug', shortText) slug: string,
    @Body('title', shortText) title: string,
    @Body('body', longText) body: string,
    @Body('tags', shortTexts) tagNames: string[],
  ): Promise<Article> {
    return this.articles.edit(id, { slug, title, body, tagNames });
  }

  @Delete(':id')
  remove(@Param('id', ParseIntPipe) id: number): Promise<void> {
    return this.articles.remove(id);
  }
}
