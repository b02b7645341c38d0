import { Body, Controller, Get, Param, ParseIntPipe, Post } from '@nestjs/common';
import { CommentsService } from './comments.service';
import type { Comment } from './entities';
import { longText } from './input';

@Controller('articles/:articleId/comments')
export class CommentsController {
  constructor(private readonly comments: CommentsService) {}

  @Get()
  list(@Param('articleId', ParseIntPipe) articleId: number): Promise<Comment[]> {
    return this.comments.list(articleId);
  }

  @Post()
  add(
    @Param('articleId', ParseIntPipe) articleId: number,
    @Body('authorId', ParseIntPipe) authorId: number,
    @Body('body', longText) body: string,
  ): Promise<Comment> {
    return this.comments.add({ articleId, authorId, body });
  }
}
