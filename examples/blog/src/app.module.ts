import { Module } from '@nestjs/common';
import { APP_FILTER, APP_GUARD } from '@nestjs/core';
import { TypeOrmModule } from '@nestjs/typeorm';
import { BreakwaterModule } from 'nestjs-breakwater'; // +
import { ArticlesController } from './articles.controller';
import { ArticlesService } from './articles.service';
import { CommentsController } from './comments.controller';
import { CommentsService } from './comments.service';
import { ConflictFilter } from './conflict.filter';
import { dataSource } from './data-source';
import { Article, Comment, Tag, User } from './entities';
import { env } from './env';
import { FavouritesController } from './favourites.controller';
import { FavouritesService } from './favourites.service';
import { TagsController } from './tags.controller';
import { TagsService } from './tags.service';
import { UsersController } from './users.controller';
import { UsersService } from './users.service';
import { WriteGuard } from './write.guard';

@Module({
  imports: [
    TypeOrmModule.forRootAsync({
      useFactory: () => dataSource.options,
      // The app and the command line share one DataSource.
      dataSourceFactory: () => dataSource.initialize(),
    }),
    TypeOrmModule.forFeature([User, Tag, Article, Comment]),
    BreakwaterModule.forRoot({ dataSource, redis: { url: env('REDIS_URL') } }), // +
  ],
  controllers: [
    ArticlesController,
    CommentsController,
    FavouritesController,
    TagsController,
    UsersController,
  ],
  providers: [
    ArticlesService,
    CommentsService,
    FavouritesService,
    TagsService,
    UsersService,
    { provide: APP_GUARD, useValue: new WriteGuard(env('API_TOKEN')) },
    { provide: APP_FILTER, useClass: ConflictFilter },
  ],
})
export class AppModule {}
