require ["vnd.dovecot.filter"];

filter "scan";
