import { Injectable } from '@nestjs/common';

/** Set when the instance is about to stop, so that a load balancer takes it out first. */
@Injectable()
export class Readiness {
  isDraining = false;
}
