# SpamAssassin: add streamnb's score as the rule STREAMNB. See docs/mail-servers.md.
# It asks the server, since a sender could forge a header.
package Mail::SpamAssassin::Plugin::Streamnb;

use strict;
use warnings;
use parent 'Mail::SpamAssassin::Plugin';
use IO::Socket::IP;
use List::Util qw(max min);
use Mail::SpamAssassin::Timeout;

my ($HOST, $PORT, $TIMEOUT_SECONDS) = ('127.0.0.1', 7830, 5);

sub new {
    my ($class, $main) = @_;
    my $self = bless $class->SUPER::new($main), $class;
    $self->register_eval_rule('check_streamnb', $Mail::SpamAssassin::Conf::TYPE_FULL_EVALS);
    return $self;
}

sub check_streamnb {
    my ($self, $status) = @_;
    my ($mail, $score) = ($status->get_message->get_pristine);
    my $user = ($self->{main}{username} // '') =~ /\A([!-~]+)\z/ ? "User: $1\r\n" : '';
    my $failure = Mail::SpamAssassin::Timeout->new({secs => $TIMEOUT_SECONDS})->run_and_catch(sub {
        local $SIG{PIPE} = 'IGNORE';
        my $server = IO::Socket::IP->new(PeerHost => $HOST, PeerPort => $PORT) or die "$@\n";
        print $server "CHECK SPAMC/1.5\r\n${user}Content-length: ", length $mail, "\r\n\r\n", $mail;
        ($score) = join('', <$server>) =~ /\nSpam: \w+ ; (-?[\d.]+) /;
    });
    if (!defined $score) {
        warn 'streamnb gave no score: ', $failure || "no reply in time, or an error\n";
    } elsif ($score != 0) {    # 0.0 also means untrained, or not scanned.
        my $rule = $status->get_current_eval_rule_name;
        my $points = $status->{conf}{scores}{$rule} * max(-0.5, min(1, $score / 10));
        $status->got_hit($rule, '', score => $points, ruletype => 'eval');
    }
    return 0;
}

1;
