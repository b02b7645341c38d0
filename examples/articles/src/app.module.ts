import { Module } from '@nestjs/common';
import { BreakwaterModule } from 'nestjs-breakwater'; // +
import { ArticlesController } from './articles.controller';
import { articleCache, ArticlesService } from './articles.service'; // +
import { dataSource } from './data-source';
import { env } from './env';

@Module({
  imports: [
    BreakwaterModule.forRoot({ dataSource, redis: { url: env('REDIS_URL') }, keyPrefix: 'blog' }), // +
    BreakwaterModule.forFeature({ name: 'article', useFactory: () => articleCache }), // +
  ],
  controllers: [ArticlesController],
  providers: [ArticlesService],
})
export class AppModule {}
