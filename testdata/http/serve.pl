# Serves the file `values` over HTTP. Takes HOST:PORT or a socket's path, and what to do if that
# is in use: `wait` until it is free, or `replace` the socket.
use strict;
use warnings;
use IO::Socket;

my ($address, $if_taken) = @ARGV;
$| = 1;
print "started\n";
unlink $address if $if_taken eq 'replace';
my $server;
until ($server) {
    $server = $address =~ /:/
        ? IO::Socket::INET->new(LocalAddr => $address, Listen => 16, ReuseAddr => 1)
        : IO::Socket::UNIX->new(Local => $address, Listen => 16);
    select undef, undef, undef, 0.01 unless $server;
}
print "listening\n";
$SIG{PIPE} = 'IGNORE';
while (my $client = $server->accept) {
    while (<$client>) { last if /^\r$/ }
    print $client "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n", `cat values`;
}
