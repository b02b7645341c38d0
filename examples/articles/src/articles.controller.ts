import {
  BadRequestException,
  Body,
  ClassSerializerInterceptor,
  Controller,
  Get,
  Param,
  Put,
  UseGuards,
  UseInterceptors,
} from '@nestjs/common';
import { Avalanche, Breakdown, Cached, Penetration } from 'nestjs-breakwater'; // +
import type { Article } from './article.entity';
import { ArticlesService } from './articles.service';
import { TokenGuard } from './token.guard';

@Controller('articles')
@UseGuards(TokenGuard)
@UseInterceptors(ClassSerializerInterceptor)
export class ArticlesController {
  constructor(private readonly articles: ArticlesService) {}

  @Get(':slug')
  @Cached('article', { key: 'slug' }) // +
  @Penetration({ bloomFilter: false }) // +
  @Breakdown() // +
  @Avalanche() // +
  find(@Param('slug') slug: string): Promise<Article> {
    return this.articles.find(slug);
  }

  @Put(':slug')
  save(@Param('slug') slug: string, @Body('title') title: unknown): Promise<void> {
    if (typeof title !== 'string' || title.length > 200) {
      throw new BadRequestException('Send JSON with a title of up to 200 characters.');
    }
    return this.articles.save(slug, title);
  }
}
