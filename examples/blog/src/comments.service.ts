import { Injectable } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { Repository } from 'typeorm';
import { Comment } from './entities';

@Injectable()
export class CommentsService {
  constructor(@InjectRepository(Comment) private readonly comments: Repository<Comment>) {}

  list(articleId: number): Promise<Comment[]> {
    return this.comments.find({ where: { articleId }, order: { id: 'DESC' }, take: 100 });
  }

  add(comment: Omit<Comment, 'id'>): Promise<Comment> {
    return this.comments.save(comment);
  }
}
