w1:
  r15m: 1.5
  pg: 2.5
  ls: 3.5
  it: 4.5
  swp: 5.5
  io: 6.5
  tmp: 7.5
  mem: 8.5
  cpuf: 9.5
