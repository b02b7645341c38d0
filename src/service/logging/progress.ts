/** Reports how far some work has come: on one line in a terminal, and at each tenth in a log. */
export function progress(title: string, total: number): (done: number) => void {
  let shownTenth = -1;
  return (done) => {
    const line = `${title}: ${done.toLocaleString('en')} of ${total.toLocaleString('en')}`;
    const tenth = Math.floor((done * 10) / total);
    if (process.stdout.isTTY) process.stdout.write(`\r${line}${done === total ? '\n' : ''}`);
    else if (tenth > shownTenth) console.log(line);
    shownTenth = tenth;
  };
}
