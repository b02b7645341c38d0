import { Body, Controller, Delete, Get, Param, ParseIntPipe, Put } from '@nestjs/common';
import { ArticlesService, type TagCount } from './articles.service';
import type { Tag } from './entities';
import { orNotFound, shortText } from './input';
import { TagsService } from './tags.service';

@Controller('tags')
export class TagsController {
  constructor(
    private readonly tags: TagsService,
    private readonly articles: ArticlesService,
  ) {}

  @Get()
  count(): Promise<TagCount[]> {
    return this.articles.countByTag();
  }

  @Get(':name')
  find(@Param('name') name: string): Promise<Tag> {
    return orNotFound(this.articles.listByTag(name));
  }

  @Put(':id')
  rename(
    @Param('id', ParseIntPipe) id: number,
    @Body('name', shortText) name: string,
  ): Promise<void> {
    return this.tags.rename(id, name);
  }

  @Delete(':id')
  remove(@Param('id', ParseIntPipe) id: number): Promise<void> {
    return this.tags.remove(id);
  }
}
