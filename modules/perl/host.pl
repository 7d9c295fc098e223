# Hosts one EMG plugin for weir. A frame is a length and then strings, each after its length; lengths are four bytes.
#
#   first, to weir:  the names of the plugin's hooks, or "!" and why it cannot be loaded
#   from weir:       the hooks to run, the result, and the message's fields in pairs
#   to weir:         an error, a code, a route, and the fields in pairs
#
# The plugin is loaded from a scope that has neither these variables nor these pragmas.
package weir::host;
sub load { package main; local ($@, $!); do $_[0]; return $@ }

use strict;
use warnings;

my ($script, $name, $config) = splice @ARGV;

# What the plugin prints goes to the log, and it cannot read the frames.
open(my $in,  '<&', \*STDIN)  or die $!;
open(my $out, '>&', \*STDOUT) or die $!;
open(STDIN,  '<',  '/dev/null') or die $!;
open(STDOUT, '>&', \*STDERR)    or die $!;
binmode $_ for $in, $out;
$_->autoflush(1) for $out, \*STDOUT;

sub answer {
    no warnings 'uninitialized';
    my $frame = pack('(N/a)*', @_);
    $frame = pack('(N/a)*', map { my $s = "$_"; utf8::encode($s) if utf8::is_utf8($s); $s } @_) if utf8::is_utf8($frame);
    local ($,, $\);
    print {$out} pack('N/a', $frame) or exit;
}

$0 = $script;
my $failure = -r $script ? load($script) : "cannot read $script: $!";
my %hook = map { main->can($_) ? ($_ => main->can($_)) : () }
    qw(create_config destroy_config before_receive before_send before_route route after_send after_dlr);
$failure ||= eval { $config = $hook{create_config}->($name, $config) if $hook{create_config}; 1 } ? '' : $@;
if ($failure) {
    answer('!', $failure);
    exit 1;
}
answer(keys %hook);

while (read($in, my $head, 4) == 4) {
    read($in, my $frame, unpack('N', $head)) or last;
    my ($hooks, $result, %qe) = unpack('(N/a)*', $frame);
    my $request  = { qe => \%qe, config => $config, length $result ? (result => $result) : () };
    my $response = {};
    my $code;
    my $error = eval {
        for my $name (split / /, $hooks) {
            my $hook = $hook{$name} or next;
            last if $code = $hook->($request, $response);
        }
        1;
    } ? '' : $@ || 'died';
    my $qe = ref $request->{qe} eq 'HASH' ? $request->{qe} : \%qe;
    delete @$qe{ grep { !defined $qe->{$_} } keys %$qe };
    answer($error, $code || 0, $response->{route}, %$qe);
}
$hook{destroy_config}->($config) if $hook{destroy_config};
