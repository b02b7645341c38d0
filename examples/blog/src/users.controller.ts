import { Body, Controller, Delete, Get, Param, ParseIntPipe, Post, Put } from '@nestjs/common';
import { ArticlesService } from './articles.service';
import type { User } from './entities';
import { orNotFound, shortText } from './input';
import { UsersService } from './users.service';

@Controller('users')
export class UsersController {
  constructor(
    private readonly users: UsersService,
    private readonly articles: ArticlesService,
  ) {}

  @Get(':name')
  find(@Param('name') name: string): Promise<User> {
    return orNotFound(this.articles.listByAuthor(name));
  }

  @Post()
  register(
    @Body('name', shortText) name: string,
    @Body('bio', shortText) bio: string,
  ): Promise<User> {
    return this.users.register({ name, bio });
  }

  @Put(':id')
  edit(
    @Param('id', ParseIntPipe) id: number,
    @Body('name', shortText) name: string,
    @Body('bio', shortText) bio: string,
  ): Promise<User> {
    return this.users.edit(id, { name, bio });
  }

  @Delete(':id')
  remove(@Param('id', ParseIntPipe) id: number): Promise<void> {
    return this.users.remove(id);
  }
}
