import { Controller, Delete, Get, Param, ParseIntPipe, Post } from '@nestjs/common';
import { FavouritesService } from './favourites.service';

@Controller('articles/:articleId/favourites')
export class FavouritesController {
  constructor(private readonly favourites: FavouritesService) {}

  @Get()
  count(@Param('articleId', ParseIntPipe) articleId: number): Promise<number> {
    return this.favourites.count(articleId);
  }

  @Post(':userId')
  add(
    @Param('articleId', ParseIntPipe) articleId: number,
    @Param('userId', ParseIntPipe) userId: number,
  ): Promise<void> {
    return this.favourites.add(articleId, userId);
  }

  @Delete(':userId')
  remove(
    @Param('articleId', ParseIntPipe) articleId: number,
    @Param('userId', ParseIntPipe) userId: number,
  ): Promise<void> {
    return this.favourites.remove(articleId, userId);
  }
}
